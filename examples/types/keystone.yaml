heat_template_version: 2021-04-16
description: A team's project, users and roles, and an entry of the catalog.

resources:
  company:
    type: OS::Keystone::Domain
    properties: {name: company}

  team:
    type: OS::Keystone::Project
    properties: {name: team, domain: {get_resource: company}}

  auditor:
    type: OS::Keystone::Role
    properties: {name: auditor}

  developers:
    type: OS::Keystone::Group
    properties: {name: developers, domain: {get_resource: company}}

  alice:
    type: OS::Keystone::User
    properties:
      name: alice
      domain: {get_resource: company}
      default_project: {get_resource: team}
      groups: [{get_resource: developers}]

  alice_audits:
    type: OS::Keystone::UserRoleAssignment
    properties:
      user: {get_resource: alice}
      roles: [{role: {get_resource: auditor}, domain: {get_resource: company}}]

  developers_audit:
    type: OS::Keystone::GroupRoleAssignment
    properties:
      group: {get_resource: developers}
      roles: [{role: {get_resource: auditor}, project: {get_resource: team}}]

  north:
    type: OS::Keystone::Region
    properties: {id: North}

  billing:
    type: OS::Keystone::Service
    properties: {name: billing, type: rating}

  billing_url:
    type: OS::Keystone::Endpoint
    properties:
      service: {get_resource: billing}
      region: {get_resource: north}
      interface: public
      url: https://billing.example.org
