"""Specimens that the compendium holds more than once, within a study or across studies."""
