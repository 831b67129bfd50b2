heat_template_version: '2021-04-16'
resources:
  salt:
    type: OS::Heat::RandomString
  login:
    type: OS::Heat::Value
    properties:
      value:
        list_join:
        - ':'
        - - admin
          - &id001
            get_param: password
  salted:
    type: OS::Heat::Value
    properties:
      value: &id002
        get_attr:
        - salt
        - value
  hash:
    type: OS::Heat::Value
    properties:
      value:
        digest:
        - sha256
        - *id001
parameters:
  password:
    type: string
    hidden: true
outputs:
  salt:
    value: *id002
