heat_template_version: 2021-04-16
description: Secrets, a generated key, and containers that group secrets.

parameters:
  certificate_pem: {type: string, default: the certificate as PEM}
  public_key_pem: {type: string, default: the public key as PEM}
  private_key_pem: {type: string, hidden: true, default: the private key as PEM}

resources:
  private_key:
    type: OS::Barbican::Secret
    properties: {payload: {get_param: private_key_pem}}

  public_key:
    type: OS::Barbican::Secret
    properties: {payload: {get_param: public_key_pem}}

  certificate:
    type: OS::Barbican::Secret
    properties: {payload: {get_param: certificate_pem}}

  disk_key:
    type: OS::Barbican::Order
    properties: {type: key, algorithm: aes, bit_length: 256, mode: cbc}

  tls:
    type: OS::Barbican::CertificateContainer
    properties:
      certificate_ref: {get_resource: certificate}
      private_key_ref: {get_resource: private_key}

  key_pair:
    type: OS::Barbican::RSAContainer
    properties:
      public_key_ref: {get_resource: public_key}
      private_key_ref: {get_resource: private_key}

  bundle:
    type: OS::Barbican::GenericContainer
    properties:
      secrets: [{name: signing, ref: {get_resource: private_key}}]
