HeatTemplateFormatVersion: '2012-12-12'
Description: A file server with a volume, and a group of web servers.

Parameters:
  WebServers: {Type: Number, Default: 2, MinValue: 0}
  Image: {Type: String, Default: cirros}
  Flavor: {Type: String, Default: m1.tiny}
  Zone: {Type: String, Default: nova}

Resources:
  Files:
    Type: AWS::EC2::Volume
    Properties:
      Size: 1
      AvailabilityZone: {Ref: Zone}

  FileServer:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: {Ref: Image}
      InstanceType: {Ref: Flavor}
      Volumes:
        - {VolumeId: {Ref: Files}, Device: /dev/vdb}

  WebServer:
    Type: AWS::AutoScaling::LaunchConfiguration
    Properties:
      ImageId: {Ref: Image}
      InstanceType: {Ref: Flavor}

  WebGroup:
    Type: OS::Heat::InstanceGroup
    Properties:
      AvailabilityZones: [{Ref: Zone}]
      LaunchConfigurationName: {Ref: WebServer}
      Size: {Ref: WebServers}

Outputs:
  FileServerAddress:
    Value: {'Fn::GetAtt': [FileServer, PrivateIp]}
  WebAddresses:
    Value: {'Fn::GetAtt': [WebGroup, InstanceList]}
