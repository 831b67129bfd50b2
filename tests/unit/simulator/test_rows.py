"""The rows, held to openstacksdk's account of each API, and what any row can say."""

import pkgutil
import re
from importlib import metadata
from unittest import mock

import testtools

from heatlite.simulator import COLLECTIONS, Knobs, Timings
from heatlite.simulator.api import Api, Refusal, Request
from heatlite.simulator.collection import REQUIRED, Collection, Work
from heatlite.simulator.state import CloudState

#: By kind, the resource class in the package `openstack`.
SDK_CLASSES = {
    "networks": "network.v2.network.Network",
    "subnets": "network.v2.subnet.Subnet",
    "subnetpools": "network.v2.subnet_pool.SubnetPool",
    "segments": "network.v2.segment.Segment",
    "policies": "network.v2.qos_policy.QoSPolicy",
    "address_scopes": "network.v2.address_scope.AddressScope",
    "bandwidth_limit_rules": "network.v2.qos_bandwidth_limit_rule.QoSBandwidthLimitRule",
    "dscp_marking_rules": "network.v2.qos_dscp_marking_rule.QoSDSCPMarkingRule",
    "ikepolicies": "network.v2.vpn_ike_policy.VpnIkePolicy",
    "ipsec_site_connections": "network.v2.vpn_ipsec_site_connection.VpnIPSecSiteConnection",
    "ipsecpolicies": "network.v2.vpn_ipsec_policy.VpnIpsecPolicy",
    "metering_label_rules": "network.v2.metering_label_rule.MeteringLabelRule",
    "metering_labels": "network.v2.metering_label.MeteringLabel",
    "minimum_bandwidth_rules": "network.v2.qos_minimum_bandwidth_rule.QoSMinimumBandwidthRule",
    "minimum_packet_rate_rules": "network.v2.qos_minimum_packet_rate_rule.QoSMinimumPacketRateRule",
    "port_forwardings": "network.v2.port_forwarding.PortForwarding",
    "rbac_policies": "network.v2.rbac_policy.RBACPolicy",
    "vpnservices": "network.v2.vpn_service.VpnService",
    "ports": "network.v2.port.Port",
    "trunks": "network.v2.trunk.Trunk",
    "routers": "network.v2.router.Router",
    "floatingips": "network.v2.floating_ip.FloatingIP",
    "security_groups": "network.v2.security_group.SecurityGroup",
    "security_group_rules": "network.v2.security_group_rule.SecurityGroupRule",
    "firewall_groups": "network.v2.firewall_group.FirewallGroup",
    "firewall_policies": "network.v2.firewall_policy.FirewallPolicy",
    "firewall_rules": "network.v2.firewall_rule.FirewallRule",
    "flow_classifiers": "network.v2.sfc_flow_classifier.SfcFlowClassifier",
    "port_chains": "network.v2.sfc_port_chain.SfcPortChain",
    "port_pair_groups": "network.v2.sfc_port_pair_group.SfcPortPairGroup",
    "port_pairs": "network.v2.sfc_port_pair.SfcPortPair",
    "tap_flows": "network.v2.tap_flow.TapFlow",
    "tap_services": "network.v2.tap_service.TapService",
    "bare_metal_ports": "baremetal.v1.port.Port",
    "loadbalancers": "load_balancer.v2.load_balancer.LoadBalancer",
    "listeners": "load_balancer.v2.listener.Listener",
    "pools": "load_balancer.v2.pool.Pool",
    "members": "load_balancer.v2.member.Member",
    "healthmonitors": "load_balancer.v2.health_monitor.HealthMonitor",
    "l7policies": "load_balancer.v2.l7_policy.L7Policy",
    "l7rules": "load_balancer.v2.l7_rule.L7Rule",
    "balancer_flavors": "load_balancer.v2.flavor.Flavor",
    "balancer_zones": "load_balancer.v2.availability_zone.AvailabilityZone",
    "availability_zone_profiles": (
        "load_balancer.v2.availability_zone_profile.AvailabilityZoneProfile"
    ),
    "flavorprofiles": "load_balancer.v2.flavor_profile.FlavorProfile",
    "clusters": "container_infrastructure_management.v1.cluster.Cluster",
    "clustertemplates": "container_infrastructure_management.v1.cluster_template.ClusterTemplate",
    "database_instances": "database.v1.instance.Instance",
    "domains": "identity.v3.domain.Domain",
    "projects": "identity.v3.project.Project",
    "users": "identity.v3.user.User",
    "groups": "identity.v3.group.Group",
    "roles": "identity.v3.role.Role",
    "regions": "identity.v3.region.Region",
    "services": "identity.v3.service.Service",
    "endpoints": "identity.v3.endpoint.Endpoint",
    "images": "image.v2.image.Image",
    "servers": "compute.v2.server.Server",
    "flavors": "compute.v2.flavor.Flavor",
    "server_groups": "compute.v2.server_group.ServerGroup",
    "aggregates": "compute.v2.aggregate.Aggregate",
    "volumes": "block_storage.v3.volume.Volume",
    "snapshots": "block_storage.v3.snapshot.Snapshot",
    "backups": "block_storage.v3.backup.Backup",
    "qos_specs": "block_storage.v3.qos_spec.QoSSpec",
    "volume_types": "block_storage.v3.type.Type",
    "dns_zones": "dns.v2.zone.Zone",
    "recordsets": "dns.v2.recordset.Recordset",
    "secrets": "key_manager.v1.secret.Secret",
    "secret_containers": "key_manager.v1.container.Container",
    "orders": "key_manager.v1.order.Order",
    "shares": "shared_file_system.v2.share.Share",
    "share_access_rules": "shared_file_system.v2.share_access_rule.ShareAccessRule",
    "share_snapshots": "shared_file_system.v2.share_snapshot.ShareSnapshot",
    "share_networks": "shared_file_system.v2.share_network.ShareNetwork",
    "share_types": "shared_file_system.v2.share_type.ShareType",
}
#: The rows that openstacksdk has no class for.
_NO_CLASS = {"alarms", "database_clusters", "leases", "reservable_hosts", "security_services"}
_NO_CLASS |= {"l2_gateway_connections", "l2_gateways", "network_gateways", "zun_containers"}
#: Of these only the id and the name are simulated.
_NO_CLASS |= {"nodes", "portgroups"}
_STANDARD = "created_at updated_at revision_number"
#: What the service has and the class lacks. The service's source is named beside each row.
_ONLY_IN_ROW = {
    # The older name of `project_id`.
    **dict.fromkeys(("networks", "loadbalancers", "listeners", "pools", "members"), "tenant_id"),
    **dict.fromkeys(("l7policies", "l7rules"), "tenant_id"),
    **dict.fromkeys(("firewall_groups", "firewall_policies", "firewall_rules"), "tenant_id"),
    "tap_flows": "vlan_filter",
    # It is shown as `uuid`.
    "bare_metal_ports": "id",
    "healthmonitors": "tenant_id domain_name http_version",
    # Neutron takes a project in every create.
    "ikepolicies": "tenant_id",
    "ipsec_site_connections": "tenant_id",
    "ipsecpolicies": "tenant_id",
    "port_forwardings": "project_id tenant_id",
    # Neutron's standard attributes.
    "segments": f"{_STANDARD} project_id tenant_id tags",
    "policies": _STANDARD,
    "trunks": _STANDARD,
    "routers": "revision_number",
    "clusters": "container_version status_reason user_id",
    "clustertemplates": "project_id user_id",
    "domains": "tags",
    "groups": "links",
    "images": "self",
    "flavors": "links",
    "recordsets": "zone_id",
    "share_networks": "cidr ip_version network_type segmentation_id",
    # Barbican keeps the project and does not show it.
    **dict.fromkeys(("secrets", "secret_containers"), "creator_id project_id"),
    "orders": "project_id",
    # Only requests have these.
    "servers": "block_device_mapping return_reservation_id availability_zone hostname user_data",
    "volumes": "display_description display_name image_id links",
    "backups": "incremental",
    "database_instances": """availability_zone databases flavorRef nics replica_of restorePoint
        users""",
    "volume_types": "is_public",
}
#: What the class has and the row refuses, which is not simulated unless a comment says otherwise.
_ONLY_IN_CLASS = {
    "networks": "evpn_vni pvlan segments vlan_qinq",
    "subnets": "use_default_subnetpool",
    "bandwidth_limit_rules": "name",
    "dscp_marking_rules": "name",
    "ikepolicies": "units value",
    "ipsec_site_connections": "action interval local_ep_group_id peer_ep_group_id timeout",
    "ipsecpolicies": "phase1_negotiation_mode units value",
    "metering_label_rules": "destination_ip_prefix name source_ip_prefix",
    "minimum_bandwidth_rules": "name",
    "minimum_packet_rate_rules": "name",
    "port_forwardings": "name",
    "rbac_policies": "name",
    "ports": """binding:vif_details binding:vif_type data_plane_status dns_assignment
        hardware_offload_type pvlan_community pvlan_type qos_network_policy_id resource_request
        trunk_details trusted""",
    "bare_metal_ports": """available_for_dynamic_portgroup category created_at description links name
        trunk_details updated_at uuid vendor""",
    "routers": "enable_ndp_proxy evpn_vni revision",
    "floatingips": "port_details",
    "loadbalancers": "additional_vips vip_sg_ids",
    "listeners": """alpn_protocols default_pool hsts_include_subdomains hsts_max_age hsts_preload
        tls_ciphers tls_versions""",
    "pools": "alpn_protocols ca_tls_container_ref crl_container_ref tls_ciphers tls_versions",
    "l7policies": "redirect_prefix",
    "aggregates": "created_at deleted deleted_at updated_at uuid",
    "volumes": """OS-SCH-HNT:scheduler_hints cluster_name consumes_quota encryption_key_id
        os-vol-host-attr:host os-vol-mig-status-attr:migstat os-vol-mig-status-attr:name_id
        os-volume-replication:driver_data os-volume-replication:extended_status provider_id
        service_uuid shared_targets""",
    "snapshots": """consumes_quota group_snapshot_id os-extended-snapshot-attributes:progress
        os-extended-snapshot-attributes:project_id user_id""",
    "backups": """data_timestamp encryption_key_id object_count os-backup-project-attr:project_id
        user_id volume_name""",
    "dns_zones": "created_at links pool_id shared updated_at",
    "recordsets": "create_at links updated_at",
    "secrets": "consumers created secret_ref secret_store_id secret_store_ref updated",
    "secret_containers": "container_ref created updated",
    "orders": "created name order_ref secret_ref sub_status sub_status_message updated",
    "shares": """access_rules_status create_share_from_snapshot_support created_at has_replicas
        mount_snapshot_support progress replication_type revert_to_snapshot_support share_group_id
        share_type_name snapshot_support source_share_group_snapshot_member_id task_state user_id""",
    "share_access_rules": """access_key access_list created_at lock_deletion lock_reason
        lock_visibility metadata name updated_at""",
    "share_snapshots": """created_at description display_description display_name metadata
        project_id share_id share_proto share_size size user_id""",
    "share_networks": "created_at share_network_subnets updated_at",
    "share_types": "description is_default required_extra_specs",
    "clusters": """api_address created_at fixed_network fixed_subnet flavor_id floating_ip_enabled
        labels master_flavor_id master_lb_enabled reason updated_at uuid""",
    "clustertemplates": """apiserver_port cluster_distro created_at hidden insecure_registry
        updated_at uuid""",
    "database_instances": "created flavor hostname links region updated",
    # The service lacks these too.
    "security_group_rules": "name",
    "l7rules": "name",
    "flavors": "original_name",
}
#: Keystone and Glance take any field, and the row of servers lists only those of requests.
_OPEN = {"servers", "images", *(k for k, name in SDK_CLASSES.items() if "identity" in name)}


needs_recent_sdk = testtools.skipIf(
    tuple(map(int, metadata.version("openstacksdk").split(".")[:2])) < (4, 27),
    "an older openstacksdk lacks some of the classes and fields",
)


@needs_recent_sdk
class SdkTest(testtools.TestCase):
    def pairs(self):
        for kind, name in SDK_CLASSES.items():
            yield kind, COLLECTIONS[kind], pkgutil.resolve_name(f"openstack.{name}")

    def test_every_row_is_compared(self):
        self.assertEqual(set(COLLECTIONS), {*SDK_CLASSES, *_NO_CLASS})

    def test_rows_and_classes_have_the_same_paths_and_keys(self):
        for kind, row, sdk in self.pairs():
            path = re.sub(r"%\(\w+\)s", "{}", sdk.base_path)
            self.assertEqual(path, re.sub(r"\{\w+\}", "{}", row.path), kind)
            self.assertEqual(sdk.resources_key, row.plural, kind)
            if "show" in row.routes:
                self.assertEqual(sdk.resource_key, row.key, kind)

    def test_rows_and_classes_differ_in_fields_only_as_listed(self):
        for kind, row, sdk in self.pairs():
            theirs = sdk._body_mapping().keys()
            self.assertEqual({*_ONLY_IN_ROW.get(kind, "").split()}, row.table.keys() - theirs, kind)
            if kind not in _OPEN:
                lacking = theirs - row.table.keys()
                self.assertEqual({*_ONLY_IN_CLASS.get(kind, "").split()}, lacking, kind)


class NewServiceTest(testtools.TestCase):
    """Two rows, with no hook, make a service."""

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(COLLECTIONS))

        class Row(Collection):
            api = Api("dns", "designate", "dns", "v2")

        slow = Work(busy="PENDING", done="ACTIVE", failed="ERROR", timing="action")
        Row(
            "zones",
            "Zone",
            key=None,
            update_method="PATCH",
            fields={"ttl": 60},
            create_only={"name": REQUIRED},
            read_only={"status": None},
            work=dict.fromkeys(("create", "update", "delete"), slow),
        )
        Row("records", "Record", path="/zones/{zones}/records", key=None, parents={"zone": "zones"})
        self.api, self.cloud, self.time = Row.api, CloudState(None, Timings(), Knobs()), 0
        self.addCleanup(self.cloud.close)

    def call(self, method, path, body=None):
        """A second after the last."""
        self.time += 1
        with self.cloud.transaction(self.time):
            self.cloud.catch_up()
            return self.api.serve(
                self.cloud, Request("", "dns", method, path, True, {}, {}, body)
            ).body

    def status(self, *call):
        return self.assertRaises(Refusal, self.call, *call).status

    def test_each_change_takes_its_time_and_can_fail(self):
        zone = self.call("POST", "/zones", {"name": "a"})
        path = f"/zones/{zone['id']}"
        self.assertEqual({"id": zone["id"], "name": "a", "ttl": 60, "status": "PENDING"}, zone)
        self.assertEqual("ACTIVE", self.call("GET", path)["status"])
        self.cloud.failures["zones", "update"] = ["No back end."]
        self.assertEqual("PENDING", self.call("PATCH", path, {"ttl": 5})["status"])
        self.assertEqual(zone | {"ttl": 5, "status": "ERROR"}, self.call("GET", path))

    def test_a_field_is_taken_only_where_its_table_says(self):
        path = "/zones/" + self.call("POST", "/zones", {"name": "a"})["id"]
        for body in ({}, {"name": "a", "status": "ACTIVE"}, {"name": "a", "colour": "red"}):
            self.assertEqual(400, self.status("POST", "/zones", body))
        for body in ({"name": "b"}, {"status": "ACTIVE"}, {"colour": "red"}):
            self.assertEqual(400, self.status("PATCH", path, body))

    def test_a_child_is_found_only_under_its_parent_and_goes_with_it(self):
        own, other = ("/zones/" + self.call("POST", "/zones", {"name": n})["id"] for n in "ab")
        record = self.call("POST", f"{own}/records", {})
        self.assertEqual([record], self.call("GET", f"{own}/records")["records"])
        self.assertEqual([], self.call("GET", f"{other}/records")["records"])
        self.assertEqual(404, self.status("GET", f"{other}/records/{record['id']}"))
        self.call("DELETE", own)
        self.assertEqual(["b"], [zone["name"] for zone in self.call("GET", "/zones")["zones"]])
        self.assertIsNone(self.cloud.get("records", record["id"]))
