heat_template_version: 2021-04-16
description: A volume and a snapshot of it.

resources:
  data:
    type: OS::Cinder::Volume
    properties:
      size: 1

  snapshot:
    type: Example::Cinder::Snapshot
    properties:
      volume_id: {get_resource: data}

outputs:
  snapshot_id:
    value: {get_resource: snapshot}
  size:
    value: {get_attr: [snapshot, size]}
