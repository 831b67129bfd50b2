# heatlite apply demo -t examples/cluster.yaml -e examples/larger.env.yaml --simulate

parameters:
  worker_count: 5

# These reach nested templates too, wherever the parent passes no value.
parameter_defaults:
  volume_size: 2
