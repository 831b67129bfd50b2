"""The names of Heat's types, former and retired ones included, for use without loading plugins."""

#: By the start of a type's name, the last parts of the names, with spaces between them.
_TYPES = {
    "AWS::AutoScaling": "AutoScalingGroup LaunchConfiguration ScalingPolicy",
    "AWS::CloudFormation": "Stack WaitCondition WaitConditionHandle",
    "AWS::CloudWatch": "Alarm",
    "AWS::EC2": """EIP EIPAssociation Instance InternetGateway NetworkInterface RouteTable
        SecurityGroup Subnet SubnetRouteTableAssociation VPC VPCGatewayAttachment Volume
        VolumeAttachment""",
    "AWS::ElasticLoadBalancing": "LoadBalancer",
    "AWS::IAM": "AccessKey User",
    "AWS::RDS": "DBInstance",
    "AWS::S3": "Bucket",
    "OS::Aodh": """Alarm CompositeAlarm EventAlarm GnocchiAggregationByMetricsAlarm
        GnocchiAggregationByResourcesAlarm GnocchiResourcesAlarm LBMemberHealthAlarm
        PrometheusAlarm""",
    "OS::Barbican": "CertificateContainer GenericContainer Order RSAContainer Secret",
    "OS::Blazar": "Host Lease",
    "OS::Ceilometer": """Alarm GnocchiAggregationByMetricsAlarm GnocchiAggregationByResourcesAlarm
        GnocchiResourcesAlarm""",
    "OS::Cinder": """EncryptedVolumeType QoSAssociation QoSSpecs Quota Volume VolumeAttachment
        VolumeType""",
    "OS::Designate": "RecordSet Zone",
    "OS::Glance": "WebImage",
    "OS::Heat": """AccessPolicy AutoScalingGroup CloudConfig Delay DeployedServer HARestarter
        InstanceGroup MultipartMime None RandomString ResourceChain ResourceGroup ScalingPolicy
        SoftwareComponent SoftwareConfig SoftwareDeployment SoftwareDeploymentGroup
        SoftwareDeployments Stack StructuredConfig StructuredDeployment StructuredDeploymentGroup
        StructuredDeployments SwiftSignal SwiftSignalHandle TestResource UpdateWaitConditionHandle
        Value WaitCondition WaitConditionHandle""",
    "OS::Ironic": "Port",
    "OS::Keystone": """Domain Endpoint Group GroupRoleAssignment Project Region Role Service User
        UserRoleAssignment""",
    "OS::Magnum": "BayModel Cluster ClusterTemplate",
    "OS::Manila": "SecurityService Share ShareNetwork ShareType",
    "OS::Metering": "Alarm",
    "OS::Mistral": "CronTrigger ExternalResource Workflow",
    "OS::Neutron": """AddressScope ExtraRoute ExtraRouteSet Firewall FirewallPolicy FirewallRule
        FloatingIP FloatingIPAssociation FloatingIPPortForward FlowClassifier IKEPolicy IPsecPolicy
        IPsecSiteConnection L2Gateway L2GatewayConnection MeteringLabel MeteringRule Net
        NetworkGateway Port PortChain PortPair PortPairGroup ProviderNet QoSBandwidthLimitRule
        QoSDscpMarkingRule QoSMinimumBandwidthRule QoSMinimumPacketRateRule QoSPolicy Quota
        RBACPolicy Router RouterGateway RouterInterface SecurityGroup SecurityGroupRule Segment
        Subnet SubnetPool Trunk VPNService""",
    "OS::Neutron::LBaaS": "HealthMonitor L7Policy L7Rule Listener LoadBalancer Pool PoolMember",
    "OS::Neutron::TaaS": "TapFlow TapService",
    "OS::Nova": """Flavor FloatingIP FloatingIPAssociation HostAggregate KeyPair Quota Server
        ServerGroup""",
    "OS::Octavia": """AvailabilityZone AvailabilityZoneProfile Flavor FlavorProfile HealthMonitor
        L7Policy L7Rule Listener LoadBalancer Pool PoolMember Quota""",
    "OS::Swift": "Container",
    "OS::Trove": "Cluster Instance",
    "OS::Zaqar": "MistralTrigger Queue SignedQueueURL Subscription",
    "OS::Zun": "Container",
}
#: Types that Heat still accepts, and builds nothing for.
_RETIRED = {
    "OS::Aodh": "CombinationAlarm",
    "OS::Ceilometer": "CombinationAlarm",
    "OS::Designate": "Domain Record",
    "OS::Glance": "Image",
    "OS::Magnum": "Bay",
    "OS::Monasca": "AlarmDefinition Notification",
    "OS::Neutron": "HealthMonitor LoadBalancer Pool PoolMember",
    "OS::Sahara": """Cluster ClusterTemplate DataSource ImageRegistry Job JobBinary
        NodeGroupTemplate""",
    "OS::Senlin": "Cluster Node Policy Profile Receiver",
    "OS::Vitrage": "Template",
}
#: The types that have taken the place of retired ones.
SUCCESSORS = {
    "OS::Aodh::CombinationAlarm": "OS::Aodh::CompositeAlarm",
    "OS::Ceilometer::CombinationAlarm": "OS::Aodh::CompositeAlarm",
    "OS::Glance::Image": "OS::Glance::WebImage",
    **{f"OS::Neutron::{name}": f"OS::Octavia::{name}" for name in _RETIRED["OS::Neutron"].split()},
}


def _spelt_out(families: dict[str, str]) -> frozenset[str]:
    return frozenset(
        f"{family}::{one}" for family, some in families.items() for one in some.split()
    )


RETIRED_TYPES = _spelt_out(_RETIRED)
HEAT_TYPES = _spelt_out(_TYPES) | RETIRED_TYPES


def is_heat_type(name: str) -> bool:
    return name in HEAT_TYPES
