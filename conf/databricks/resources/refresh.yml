resources:
  jobs:
    refresh:
      name: exprlake refresh
      max_concurrent_runs: 1
      schedule:
        quartz_cron_expression: 0 15 2 * * ?
        timezone_id: UTC
      job_clusters:
        - job_cluster_key: compute
          new_cluster:
            spark_version: 17.3.x-scala2.13
            node_type_id: ${var.node_type}
            data_security_mode: SINGLE_USER
            num_workers: 4
            # Unity Catalog's credentials reach only the JVM, and exprlake reads its lake from Python.
            aws_attributes:
              instance_profile_arn: ${var.instance_profile}
            spark_env_vars: ${var.storage_environment}
      tasks:
        - task_key: refresh
          job_cluster_key: compute
          libraries:
            - whl: ../dist/*.whl
          python_wheel_task:
            package_name: exprlake
            entry_point: exprlake
            parameters: [refresh, "${var.pipeline}"]
        - task_key: vacuum
          depends_on:
            - task_key: refresh
          job_cluster_key: compute
          libraries:
            - whl: ../dist/*.whl
          python_wheel_task:
            package_name: exprlake
            entry_point: exprlake
            parameters: [vacuum, --lake, "${var.lake}"]
