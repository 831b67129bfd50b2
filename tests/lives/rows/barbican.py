from tests.lives.case import Life, ref, resource

SECRETS = {name: resource("OS::Barbican::Secret", payload=f"secret {name}") for name in "abcd"}

LIVES = {
    "secret": Life(
        "OS::Barbican::Secret",
        {"name": "heatlite life+1", "payload": "the first"},
        replace={"payload": "the second"},
        attributes={"decrypted_payload": "the first", "status": "ACTIVE"},
    ),
    "binary_secret": Life(
        "OS::Barbican::Secret",
        {
            "payload": "/wABAg==",
            "payload_content_type": "application/octet-stream",
            "payload_content_encoding": "base64",
        },
        attributes={"decrypted_payload": "/wABAg=="},
        crashes=False,
    ),
    "key": Life(
        "OS::Barbican::Order",
        {"type": "key", "algorithm": "aes", "bit_length": 256, "mode": "cbc"},
        attributes={"status": "ACTIVE", "container_ref": None, "private_key": None},
        crashes=False,
    ),
    "key_pair": Life(
        "OS::Barbican::Order",
        {"type": "asymmetric", "algorithm": "rsa", "bit_length": 2048, "pass_phrase": "sesame"},
        attributes={"status": "ACTIVE", "secret_ref": None},
    ),
    "generic_container": Life(
        "OS::Barbican::GenericContainer",
        {"secrets": [{"name": "first", "ref": ref("a")}]},
        ground=SECRETS,
        replace={"secrets": None},
        attributes={"status": "ACTIVE", "consumers": []},
        crashes=False,
    ),
    "certificate_container": Life(
        "OS::Barbican::CertificateContainer",
        {
            "certificate_ref": ref("a"),
            "intermediates_ref": ref("b"),
            "private_key_ref": ref("c"),
            "private_key_passphrase_ref": ref("d"),
        },
        ground=SECRETS,
        crashes=False,
        attributes={"status": "ACTIVE", "consumers": []},
    ),
    "rsa_container": Life(
        "OS::Barbican::RSAContainer",
        {
            "public_key_ref": ref("a"),
            "private_key_ref": ref("b"),
            "private_key_passphrase_ref": ref("c"),
        },
        ground=SECRETS,
        crashes=False,
        attributes={"status": "ACTIVE", "consumers": []},
    ),
}
