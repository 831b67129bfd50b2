import testtools

from heatlite.plugin.registry import Registry

LONG = ".".join(["a" * 50] * 5)
#: What Heat 27 accepts, and what it refuses.
VERDICTS = {
    "cron_expression": (
        ["* * * * *", "", "0 0 * * mon-fri", "@daily", "*/5 * * * * *", "0 0 L * *"],
        ["* * * *", "61 * * * *"],
    ),
    "dns_domain": (["a.com.", ""], ["a.com", "a_b.com.", "1.2.", "."]),
    "dns_name": (
        ["a", "a.com", "a.com.", "", "a.1", "1", LONG + "a"],
        ["A.b", "a_b", "-a", "a..b", "a" * 64, "é", "a.1."],
    ),
    "rel_dns_name": (["a", "a.b", ""], ["a.b."]),
    "expiration": (["", "2999-01-01T00:00:00Z", "2999-01-01"], ["2001-01-01", "x"]),
    "ip_addr": (
        ["1.2.3.4", "::1"],
        ["1.2.3", "1", "01.2.3.4", "fe80::1%eth0", "", "1.2.3.4/32", " 1.2.3.4"],
    ),
    "ip_or_cidr": (["1.2.3.4", "1.2.3.4/8"], ["x", ""]),
    "net_cidr": (
        ["10.0.0.0/8", "10.0.0.1/8", "::/0"],
        ["10.0.0.0", "10/8", "10.0.0.0/255.0.0.0", "10.0.0.0/33", "10.0.0.0/ 8", "", "::1"],
    ),
    "iso_8601": (
        ["2020", "2020-01", "2020-1-1", "20200101T101010Z", "2020-01-01 10:10"],
        ["2020-W01-1", "", "x"],
    ),
    "json_string": (["{}", "1", ""], ["x"]),
    "mac_addr": (
        ["aa:bb:cc:dd:ee:ff", "aa-bb-cc-dd-ee-ff", "aabb.ccdd.eeff", "aabbccddeeff", "a:b:c:d:e:f"],
        ["aa:bb", ""],
    ),
    "timezone": (["UTC", "Europe/Paris", ""], ["x", "Europe"]),
    "test_constr": ([0, 1.5], ["x", ""]),
}


def accepts(constraint, value):
    try:
        constraint.check(value)
    except ValueError:
        return False
    return True


class CustomConstraintsTest(testtools.TestCase):
    def test_verdicts_are_those_of_heat(self):
        constraints = Registry().constraints
        for name, (valid, invalid) in VERDICTS.items():
            self.assertIsNone(constraints[name].service)
            accepted = [value for value in valid + invalid if accepts(constraints[name], value)]
            self.assertEqual(valid, accepted, name)

    def test_odd_values_are_refused_with_a_message(self):
        constraints = Registry().constraints
        for name in VERDICTS:
            for value in ([1], {"a": 1}, -1, "\0", "../x", "[" * 5000):
                self.assertFalse(accepts(constraints[name], value), (name, value))
