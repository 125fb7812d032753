#!/usr/bin/env bash
# Usage: ./spark-submit.sh [--profile NAME] [spark-submit options] JOB [job options]
# The profile is conf/spark/NAME.conf, and by default follows --master. See docs/clusters.md.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)

options=() master="" profile="" archives=""
while [ $# -gt 0 ] && [ ! -f "$root/jobs/$1.py" ]; do
  case $1 in
    --profile) profile=${2:?--profile needs a name}; shift ;;
    --archives) archives=${2:?--archives needs a list},; shift ;;
    --master) master=${2:?--master needs a URL}; options+=("$1" "$2"); shift ;;
    --master=*) master=${1#*=}; options+=("$1") ;;
    --verbose | --supervise | --load-spark-defaults | -v | --*=*) options+=("$1") ;;
    -*) options+=("$1" "${2:?$1 needs a value}"); shift ;;
    *) break ;;
  esac
  shift
done
if [ ! -f "$root/jobs/${1:-}.py" ]; then
  echo "Usage: $0 [--profile NAME] [spark-submit options] JOB [job options]" >&2
  echo "JOB is one of: $(basename -s .py -a "$root"/jobs/*.py | xargs)" >&2
  exit 2
fi
job=$root/jobs/$1.py
shift

case $master in
  spark://*) : "${profile:=standalone}" ;;
  yarn) : "${profile:=yarn}" ;;
  k8s://*) : "${profile:=kubernetes}" ;;
  *) : "${profile:=local}" ;;
esac
if [ ! -f "$root/conf/spark/$profile.conf" ]; then
  echo "There is no profile $root/conf/spark/$profile.conf" >&2
  exit 2
fi

environment=${VIRTUAL_ENV:-$root/.venv}
[ -x "$environment/bin/exprlake" ] || { environment=$root/.venv; make --silent -C "$root" setup >&2; }
python=$environment/bin/python
[ ! -d "$environment/java" ] || export JAVA_HOME="$environment/java/lib/jvm"
# A cluster's own Spark, where there is one, comes before the one that pip installed.
submit=${SPARK_HOME:-$environment}/bin/spark-submit

# Given as --conf, a profile adds to the cluster's spark-defaults.conf; as a properties file it would replace it.
settings=()
while read -r key value; do
  case $key in "" | \#*) ;; *) settings+=(--conf "$key=$value") ;; esac
done <"$root/conf/spark/$profile.conf"

java_options="'-Dlog4j2.configurationFile=$root/lib/exprlake/cluster/log4j2.properties'"
if [ "$profile" = local ]; then
  export PYSPARK_PYTHON=$python
  java_options+=" -XX:+UseSerialGC -XX:TieredStopAtLevel=1"
  classes=$environment/spark-classes.jsa
  [ ! -f "$classes" ] || [ -n "${SPARK_HOME:-}" ] || java_options+=" '-XX:SharedArchiveFile=$classes'"
else
  archives+=$("$python" "$root/scripts/pack_environment.py" "${EXPRLAKE_ARCHIVES:-$root/build}")
  export PYSPARK_PYTHON=${PYSPARK_PYTHON:-python$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')}
fi
# As a setting it outranks a cluster's spark-env.sh, which the variable does not.
settings+=(--conf "spark.pyspark.python=$PYSPARK_PYTHON")
[ -z "$archives" ] || settings+=(--archives "${archives%,}")

# In cluster mode the driver runs on a node too, where this machine's paths mean nothing.
if [[ " ${settings[*]} ${options[*]:-} " =~ deploy-mode[\ =]cluster|deployMode=cluster ]]; then
  unset PYSPARK_DRIVER_PYTHON
else
  settings+=(--conf "spark.pyspark.driver.python=$python" --driver-java-options "$java_options")
fi
exec "$submit" "${settings[@]}" ${options[@]+"${options[@]}"} "$job" "$@"
