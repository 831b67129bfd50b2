from tests.lives.case import Life, ref, resource

_VPCS = {name: resource("AWS::EC2::VPC") for name in ("vpc", "other")}
_SUBNET = resource("AWS::EC2::Subnet", VpcId=ref("vpc"), CidrBlock="10.9.0.0/24")
_TABLE = resource("AWS::EC2::RouteTable", VpcId=ref("vpc"))
_GROUP = resource("OS::Neutron::SecurityGroup")


def _delete_router(lab, network_id):
    neutron = lab.cloud.network
    [router] = neutron.routers.matching(name=neutron.networks.show(network_id)["name"])
    neutron.routers.delete(router["id"])


def _disconnect(lab, subnet_id):
    neutron = lab.cloud.network
    [port] = neutron.ports.matching(fixed_ips=f"subnet_id={subnet_id}")
    neutron.routers.act(port["device_id"], "remove_router_interface", {"subnet_id": subnet_id})


def _clear_gateway(lab, _):
    table = lab.resources()["table"].physical_id
    lab.cloud.network.routers.update(table, {"external_gateway_info": {}})


LIVES = {
    "vpc": Life(
        "AWS::EC2::VPC",
        {"CidrBlock": "10.9.0.0/16"},
        drift=_delete_router,
        shown={"status": "ACTIVE", "router:external": False},
    ),
    "subnet": Life(
        "AWS::EC2::Subnet",
        {**_SUBNET["properties"], "AvailabilityZone": "nova"},
        ground={"vpc": _VPCS["vpc"]},
        replace={"AvailabilityZone": "other"},
        drift=_disconnect,
        attributes={"AvailabilityZone": "nova"},
        crashes=False,
    ),
    "interface": Life(
        "AWS::EC2::NetworkInterface",
        {"SubnetId": ref("subnet"), "PrivateIpAddress": "10.9.0.9"},
        ground={"vpc": _VPCS["vpc"], "subnet": _SUBNET, "group": _GROUP},
        update={"GroupSet": [ref("group")], "Description": "second"},
        replace={"SourceDestCheck": True},
        vary={"GroupSet": [ref("group")], "Description": "varied"},
        attributes={"PrivateIpAddress": "10.9.0.9"},
        crashes=False,
    ),
    "route_table": Life(
        "AWS::EC2::RouteTable",
        {"VpcId": ref("vpc")},
        ground=_VPCS,
        replace={"VpcId": ref("other")},
        crashes=False,
        shown={"routes": [], "external_gateway_info": None},
    ),
    "association": Life(
        "AWS::EC2::SubnetRouteTableAssociation",
        {"RouteTableId": ref("one"), "SubnetId": ref("subnet")},
        ground={"vpc": _VPCS["vpc"], "subnet": _SUBNET, "one": _TABLE, "two": _TABLE},
        replace={"RouteTableId": ref("two")},
    ),
    "internet_gateway": Life("AWS::EC2::InternetGateway", {}, crashes=False),
    "attachment": Life(
        "AWS::EC2::VPCGatewayAttachment",
        {"VpcId": ref("vpc"), "InternetGatewayId": "one"},
        ground={"vpc": _VPCS["vpc"]},
        resources={"table": _TABLE},
        replace={"InternetGatewayId": "two"},
        drift=_clear_gateway,
        crashes=False,
    ),
}
