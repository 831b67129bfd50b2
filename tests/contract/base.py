"""What heatlite expects of a cloud, asked through the real clients.

The cloud is a simulator on loopback, or else the entry of `clouds.yaml` that HEATLITE_TEST_CLOUD
names. That needs the image `cirros`, the flavors `m1.nano` and `m1.micro`, and the networks
`private` and `public`.
"""

import contextlib
import functools
import os
import time
import uuid

import openstack
import testtools
from cinderclient import client as cinder_client
from cinderclient import exceptions as cinder_errors
from novaclient import client as nova_client
from novaclient import exceptions as nova_errors
from openstack.config import OpenStackConfig

from heatlite.simulator import Simulator
from tests.loopback import served

REAL_CLOUD = os.environ.get("HEATLITE_TEST_CLOUD")
NOBODY = "11111111-1111-4111-8111-111111111111"
_POLLS, _PAUSE = 600, 0.5
_REFUSALS = (
    nova_errors.ClientException,
    cinder_errors.ClientException,
    openstack.exceptions.HttpException,
)


class _StillClock:
    """The simulator's time passes only between polls, so a slow machine misses no state."""

    def __init__(self):
        self._now = time.time()

    def time(self):
        return self._now

    def sleep(self, seconds):
        self._now += seconds


_CLOCK = time if REAL_CLOUD else _StillClock()


def wait_for(condition):
    for _ in range(_POLLS):
        if result := condition():
            return result
        _CLOCK.sleep(_PAUSE)
    raise AssertionError("gave up waiting")


def read(thing):
    """A client's object as it is now, or None if it is gone."""
    with contextlib.suppress(nova_errors.NotFound, cinder_errors.NotFound):
        return thing.manager.get(thing.id).to_dict()


def reach(thing, status, via=""):
    """Wait for a status, or with None for the end, through no states but those of `via`."""

    def arrived():
        reading = read(thing)
        found = reading and reading["status"]
        if found != status and found not in via.split():
            raise AssertionError(f"{thing} is {found}, on the way to {status}")
        return found == status and not (reading or {}).get("OS-EXT-STS:task_state") and [reading]

    return wait_for(arrived)[0]


def discard(thing):
    """Delete it as soon as the cloud allows, and wait."""

    def is_gone():
        with contextlib.suppress(*_REFUSALS):
            thing.manager.delete(thing.id)
        return read(thing) is None

    wait_for(is_gone)


class ContractTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.name = f"heatlite-contract-{uuid.uuid4().hex[:8]}"
        if REAL_CLOUD:
            self.region = OpenStackConfig().get_one(REAL_CLOUD)
        else:
            simulator = self.enterContext(contextlib.closing(Simulator(now=_CLOCK.time)))
            self.config_of = functools.partial(
                simulator.cloud_config, self.enterContext(served(simulator))
            )
            config = self.config_of()
            self.region = OpenStackConfig(load_yaml_config=False, load_envvars=False).get_one(
                **config
            )
        self.sdk = self.enterContext(openstack.connection.Connection(config=self.region))
        self.session = self.sdk.session
        self.addCleanup(self.session.session.close)
        self.nova, self.cinder = self.nova_at("2.96"), self.cinder_at("3.70")

    def nova_at(self, version):
        return nova_client.Client(version, session=self.session)

    def cinder_at(self, version):
        return cinder_client.Client(version, session=self.session)

    @functools.cached_property
    def image_id(self):
        return self.sdk.image.find_image("cirros", ignore_missing=False).id

    @functools.cached_property
    def network_id(self):
        return self.sdk.network.find_network("private", ignore_missing=False).id

    @functools.cached_property
    def flavors(self):
        return {flavor.name: flavor.id for flavor in self.nova.flavors.list()}

    def refused(self, status, words, call, *arguments, **options):
        try:
            call(*arguments, **options)
        except _REFUSALS as error:
            self.assertEqual(status, getattr(error, "status_code", None) or error.code, str(error))
            self.assertIn(words, str(error))
        else:
            self.fail(f"it was accepted, and not refused with {status}")

    def boot(self, **options):
        defaults = {"image": self.image_id, "flavor": self.flavors["m1.nano"], "nics": "none"}
        server = self.nova.servers.create(self.name, **defaults | options)
        self.addCleanup(discard, server)
        return server

    def volume(self, size=1, **options):
        volume = self.cinder.volumes.create(size, name=self.name, **options)
        self.addCleanup(discard, volume)
        reach(volume, "available", via="creating downloading restoring-backup")
        return volume

    def neutron(self, noun, **fields):
        """Create something through openstacksdk, to be deleted afterwards."""
        made = getattr(self.sdk.network, f"create_{noun}")(**fields)
        self.addCleanup(getattr(self.sdk.network, f"delete_{noun}"), made.id)
        return made
