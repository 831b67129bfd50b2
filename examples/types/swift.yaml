heat_template_version: 2021-04-16
description: A container and a bucket.

resources:
  backups:
    type: OS::Swift::Container
    properties:
      name: backups
      X-Container-Meta: {Owner: operations}

  site:
    type: AWS::S3::Bucket
    properties:
      AccessControl: PublicRead
      WebsiteConfiguration: {IndexDocument: index.html}
