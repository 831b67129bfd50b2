# Every .yaml, .yml and .json file in /etc/heatlite/environment.d ([DEFAULT] environment_dir) is
# read for every stack: in the order of their names, and before the files given with -e.
#
# resource_registry:
#   # A type of your own, made by a template. The path is relative to this file.
#   Site::Database: ../templates/database.yaml
#   # Another name for a family of types.
#   Site::Compute::*: OS::Nova::*
#
# parameter_defaults:
#   # For every template, at any depth, that declares this parameter.
#   external_network: public
