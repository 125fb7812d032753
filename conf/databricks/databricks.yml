# From this folder: databricks bundle deploy --var pipeline=... --var lake=... --var node_type=...
#   --var instance_profile=...
bundle:
  name: exprlake

include:
  - resources/*.yml

artifacts:
  exprlake:
    type: whl
    path: .
    build: ./build-wheel.sh

variables:
  pipeline:
    description: The pipeline file, as a path that the cluster can read.
  lake:
    description: The lake that the pipeline names.
  node_type:
    description: A node type with 2 GB of memory per core or more.
  instance_profile:
    description: The ARN of an instance profile that may read, write, list and delete in the lake's bucket.
  storage_environment:
    description: Variables for the storage clients on every node, such as AWS_REGION or a key from a secret scope.
    type: complex
    default: {}

targets:
  dev:
    mode: development
    default: true
  prod:
    mode: production
    workspace:
      root_path: /Workspace/Users/${workspace.current_user.userName}/.bundle/${bundle.name}/${bundle.target}
