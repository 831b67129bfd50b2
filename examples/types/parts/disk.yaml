heat_template_version: 2021-04-16
description: A volume of the given size.

parameters:
  size: {type: number}

resources:
  volume:
    type: OS::Cinder::Volume
    properties: {size: {get_param: size}}

outputs:
  id: {value: {get_resource: volume}}
