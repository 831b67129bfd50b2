"""Tacker's OpenStack driver takes two of its samples through instantiate, scale, heal, change of
package and terminate.

It needs a running service on the cloud HEATLITE_TEST_CLOUD. Tacker asks for its grants itself, and this
script gives them: each names an image that the script has uploaded.
"""

import argparse
import contextlib
import shutil
import uuid
from pathlib import Path
from typing import Any
from unittest import mock

from tacker.sol_refactored import objects
from tacker.sol_refactored.common import config, vnfd_utils
from tacker.sol_refactored.conductor.vnflcm_driver_v2 import VnfLcmDriverV2
from tacker.sol_refactored.infra_drivers.openstack import heat_utils, userdata_standard
from tacker.sol_refactored.infra_drivers.openstack.openstack import Openstack

from tests.acceptance.dependents import common
from tests.acceptance.dependents.common import expect

#: The first has a scaling group. The second has a resource for each server, which this class writes.
_SAMPLES = {
    "basic_lcms_min": {},
    "basic_lcms_min_individual_vnfc": {
        "lcm-operation-user-data": "./UserData/userdata_standard.py",
        "lcm-operation-user-data-class": "StandardUserData",
    },
}
_VDUS = ("VDU1", "VDU2")


def package(sdist: Path, sample: str) -> Any:
    """Put the sample together as its pkggen.py does."""
    samples = sdist / "samples/tests/functional/sol_v2_common"
    contents = samples / sample / "contents"
    shutil.copytree(samples / "common/Definitions", contents / "Definitions", dirs_exist_ok=True)
    (contents / "UserData").mkdir()
    shutil.copy(userdata_standard.__file__, contents / "UserData")
    vnfd = vnfd_utils.Vnfd(sample)
    vnfd.init_from_csar_dir(str(contents))
    return vnfd


class Vnf:
    """One VNF instance. `image` is what the next grant gives to its servers."""

    def __init__(self, cloud: Any, vnfd: Any, user_data: dict[str, str], image: str) -> None:
        self._cloud, self._vnfd, self._user_data, self.image = cloud, vnfd, user_data, image
        auth, access = cloud.auth, cloud.session.auth.get_access(cloud.session)
        vim = objects.VimConnectionInfo(
            vimType="ETSINFV.OPENSTACK_KEYSTONE.V_3",
            interfaceInfo={"endpoint": auth["auth_url"]},
            accessInfo={
                "username": access.username,
                "password": auth["password"],
                "project": access.project_name,
                "userDomain": access.user_domain_name,
                "projectDomain": access.project_domain_name,
            },
        )
        self._instance = objects.VnfInstanceV2(
            id=str(uuid.uuid4()),
            vnfdId=vnfd.vnfd_id,
            instantiationState="NOT_INSTANTIATED",
            vimConnectionInfo={"vim": vim},
        )
        self.has_scaling_group = not user_data
        #: The ids of the servers that Tacker last asked to remove.
        self.chosen: set[str] = set()
        self.heat = heat_utils.HeatClient(vim)
        self.stack_name = heat_utils.get_stack_name(self._instance)

    def do(self, operation: str, kind: Any, additional: Any = None, **fields: Any) -> None:
        instance, manager = self._instance, VnfLcmDriverV2()
        request = kind(additionalParams=self._user_data | (additional or {}), **fields)
        occurrence = objects.VnfLcmOpOccV2(
            id=str(uuid.uuid4()),
            operation=operation.upper(),
            operationParams=request,
            isAutomaticInvocation=False,
        )
        with mock.patch.object(manager.nfvo_client, "grant", lambda *_: self._grant()):
            asked, grant = manager.grant(None, occurrence, instance, self._vnfd)
        removed = asked.get("removeResources", [])
        self.chosen = {one.resource.resourceId for one in removed if one.type == "COMPUTE"}
        getattr(Openstack(), operation)(request, instance, asked, grant, self._vnfd)

    def servers(self, vdu: str) -> set[str]:
        """The ids of a VDU's servers, as Tacker has recorded them."""
        found = self._instance.instantiatedVnfInfo.vnfcResourceInfo
        return {one.computeResource.resourceId for one in found if one.vduId == vdu}

    def in_cloud(self, server_ids: set[str]) -> list[Any]:
        return [one for one in self._cloud.compute.servers(name="VDU") if one.id in server_ids]

    def _grant(self) -> Any:
        images = [
            objects.VimSoftwareImageV1(vnfdSoftwareImageId=vdu, vimSoftwareImageId=self.image)
            for vdu in _VDUS
        ]
        return objects.GrantV1(vimAssets=objects.GrantV1_VimAssets(softwareImages=images))


def live(vnf: Vnf, new_image: str, cloud: Any) -> None:
    def scale(direction: str) -> None:
        request = {"type": direction, "aspectId": "VDU1_scale", "numberOfSteps": 1}
        vnf.do("scale", objects.ScaleVnfRequest, **request)

    vnf.do("instantiate", objects.InstantiateVnfRequest, flavourId="simple")
    expect("  instantiate: servers", [1, 1], [len(vnf.servers(vdu)) for vdu in _VDUS])
    [first], other = vnf.servers("VDU1"), vnf.servers("VDU2")
    scale("SCALE_OUT")
    [second] = vnf.servers("VDU1") - {first}
    expect("  scale out: servers", 2, len(vnf.in_cloud({first, second})))

    vnf.do("heal", objects.HealVnfRequest, vnfcInstanceId=[f"VDU1-{first}"])
    healed = vnf.servers("VDU1") | vnf.servers("VDU2")
    expect("  heal: only that server replaced", True, {second, *other} < healed - {first})
    expect("  heal: servers", 3, len(vnf.in_cloud({first, *healed})))

    vnf.image = new_image
    rolling = {"upgrade_type": "RollingUpdate", "vdu_params": [{"vdu_id": vdu} for vdu in _VDUS]}
    vnf.do("change_vnfpkg", objects.ChangeCurrentVnfPkgRequest, rolling, vnfdId="new")
    changed = vnf.servers("VDU1") | vnf.servers("VDU2")
    images = [one.image.id == new_image for one in vnf.in_cloud(healed | changed)]
    expect("  change of package: servers with the new image", [True] * 3, images)
    # In the other sample Tacker takes out the scheduler hints meanwhile, which replaces the servers.
    if vnf.has_scaling_group:
        actions = [[one.action for one in cloud.compute.server_actions(s)] for s in healed]
        expect(
            "  change of package: rebuilds", [1, 1, 1], [one.count("rebuild") for one in actions]
        )

    scale("SCALE_IN")
    gone = changed - {one.id for one in vnf.in_cloud(changed)}
    expect("  scale in: only the chosen server removed", [1, True], [len(gone), gone == vnf.chosen])
    vnf.do("terminate", objects.TerminateVnfRequest, terminationType="FORCEFUL")
    expect("  terminate: servers left", [], vnf.in_cloud(changed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sdists", type=Path, help="the folder that holds Tacker's sdist")
    common.add_endpoint(parser)
    arguments, cloud = parser.parse_args(), common.connect()
    config.CONF([], default_config_files=[], default_config_dirs=[])
    objects.register_all()
    with contextlib.ExitStack() as opened:
        opened.enter_context(common.orchestrated_by(arguments.endpoint, cloud))
        sdist = opened.enter_context(common.unpacked(arguments.sdists, "tacker"))
        images = []
        for _ in range(2):
            name, formats = (
                f"tacker-{uuid.uuid4().hex[:8]}",
                {"disk_format": "raw", "container_format": "bare"},
            )
            images.append(cloud.image.create_image(name, data=bytes(1024), **formats).id)
            opened.callback(cloud.image.delete_image, images[-1])
        for sample, user_data in _SAMPLES.items():
            print(sample, flush=True)
            vnf = Vnf(cloud, package(sdist, sample), user_data, images[0])
            opened.callback(vnf.heat.delete_stack, vnf.stack_name)
            live(vnf, images[1], cloud)


if __name__ == "__main__":
    main()
