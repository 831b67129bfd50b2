"""The names that Heat knows, to tell what is not supported yet from what is misspelt."""

_TYPES = {
    "AWS::AutoScaling": "AutoScalingGroup LaunchConfiguration ScalingPolicy",
    "AWS::CloudFormation": "Stack WaitCondition WaitConditionHandle",
    "AWS::EC2": """EIP EIPAssociation Instance InternetGateway NetworkInterface RouteTable
        SecurityGroup Subnet SubnetRouteTableAssociation VPC VPCGatewayAttachment Volume
        VolumeAttachment""",
    "AWS::ElasticLoadBalancing": "LoadBalancer",
    "AWS::IAM": "AccessKey User",
    "OS::Cinder": """EncryptedVolumeType QoSAssociation QoSSpecs Quota Volume VolumeAttachment
        VolumeType""",
    "OS::Heat": """AccessPolicy AutoScalingGroup CloudConfig Delay DeployedServer HARestarter
        InstanceGroup MultipartMime None RandomString ResourceChain ResourceGroup ScalingPolicy
        SoftwareComponent SoftwareConfig SoftwareDeployment SoftwareDeploymentGroup
        SoftwareDeployments Stack StructuredConfig StructuredDeployment StructuredDeploymentGroup
        StructuredDeployments SwiftSignal SwiftSignalHandle TestResource UpdateWaitConditionHandle
        Value WaitCondition WaitConditionHandle""",
    "OS::Neutron": """AddressScope ExtraRoute ExtraRouteSet Firewall FirewallPolicy FirewallRule
        FloatingIP FloatingIPAssociation FloatingIPPortForward FlowClassifier HealthMonitor
        IKEPolicy IPsecPolicy IPsecSiteConnection L2Gateway L2GatewayConnection LoadBalancer
        MeteringLabel MeteringRule Net NetworkGateway Pool PoolMember Port PortChain PortPair
        PortPairGroup ProviderNet QoSBandwidthLimitRule QoSDscpMarkingRule QoSMinimumBandwidthRule
        QoSMinimumPacketRateRule QoSPolicy Quota RBACPolicy Router RouterGateway RouterInterface
        SecurityGroup SecurityGroupRule Segment Subnet SubnetPool Trunk VPNService""",
    "OS::Nova": """Flavor FloatingIP FloatingIPAssociation HostAggregate KeyPair Quota Server
        ServerGroup""",
    "OS::Octavia": """AvailabilityZone AvailabilityZoneProfile Flavor FlavorProfile HealthMonitor
        L7Policy L7Rule Listener LoadBalancer Pool PoolMember Quota""",
    "OS::Swift": "Container",
}
#: Families that are known by their prefix alone.
_FAMILIES = """AWS::CloudWatch AWS::RDS AWS::S3 OS::Aodh OS::Barbican OS::Blazar OS::Ceilometer
    OS::Designate OS::Glance OS::Ironic OS::Keystone OS::Magnum OS::Manila OS::Metering OS::Mistral
    OS::Monasca OS::Neutron::LBaaS OS::Neutron::TaaS OS::Sahara OS::Senlin OS::Trove OS::Vitrage
    OS::Zaqar OS::Zun"""
_CONSTRAINTS = """barbican.container barbican.secret blazar.reservation cinder.backup
    cinder.qos_specs cinder.snapshot cinder.volume cinder.vtype cron_expression designate.zone
    dns_domain dns_name expiration glance.image ip_addr ip_or_cidr ironic.node ironic.portgroup
    iso_8601 json_string keystone.domain keystone.group keystone.project keystone.region
    keystone.role keystone.service keystone.user mac_addr magnum.cluster_template
    manila.share_network manila.share_snapshot manila.share_type mistral.workflow net_cidr
    neutron.address_scope neutron.flow_classifier neutron.lbaas.listener neutron.lbaas.loadbalancer
    neutron.lbaas.pool neutron.lbaas.provider neutron.network neutron.port neutron.port_pair
    neutron.port_pair_group neutron.qos_policy neutron.router neutron.security_group
    neutron.segment neutron.subnet neutron.subnetpool neutron.taas.tap_flow
    neutron.taas.tap_service nova.flavor nova.host nova.keypair nova.network nova.server
    octavia.availabilityzone octavia.availabilityzoneprofile octavia.flavor octavia.flavorprofile
    octavia.l7policy octavia.listener octavia.loadbalancer octavia.pool rel_dns_name test_constr
    timezone trove.flavor zaqar.queue"""


def is_heat_type(name: str) -> bool:
    family, _, member = name.rpartition("::")
    return family in _FAMILIES.split() or member in _TYPES.get(family, "").split()


def is_heat_constraint(name: str) -> bool:
    return name in _CONSTRAINTS.split()
