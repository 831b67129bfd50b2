heat_template_version: 2021-04-16
description: Types that make nothing in the cloud.

resources:
  port:
    type: OS::Heat::Value
    properties: {type: number, value: 8080}

  password:
    type: OS::Heat::RandomString
    properties: {length: 24}

  pause:
    type: OS::Heat::Delay
    properties: {min_wait: 30}

  placeholder:
    type: OS::Heat::None
    properties: {anything: goes}

  slow_step:
    type: OS::Heat::TestResource
    properties: {value: done, wait_secs: 5}
