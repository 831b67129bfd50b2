"""Generates key pairs, in the formats that Nova used before it stopped generating them."""

import base64
import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

_PRINCIPAL_NAME = "1.3.6.1.4.1.311.20.2.3"
_UTF8_STRING = 0x0C
_LIFETIME = datetime.timedelta(days=3650)


def ssh_key() -> tuple[str, str]:
    """A public key for `authorized_keys`, and its private key as PEM."""
    from cryptography.hazmat.primitives import serialization as forms

    key = _rsa_key()
    public = key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH)
    private = key.private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.TraditionalOpenSSL, forms.NoEncryption()
    )
    return public.decode(), private.decode()


def x509_key(user_id: str) -> tuple[str, str]:
    """A client certificate for WinRM as PEM, and a PKCS #12 file with its key, in base64."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.serialization import pkcs12
    from cryptography.x509.oid import ExtendedKeyUsageOID

    key, now = _rsa_key(), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, user_id)])
    address = f"{user_id}@localhost".encode()
    principal = x509.OtherName(
        x509.ObjectIdentifier(_PRINCIPAL_NAME), bytes([_UTF8_STRING, len(address)]) + address
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), False)
        .add_extension(x509.SubjectAlternativeName([principal]), False)
        .sign(key, hashes.SHA256())
    )
    bundle = pkcs12.serialize_key_and_certificates(
        None, key, certificate, None, serialization.NoEncryption()
    )
    public = certificate.public_bytes(serialization.Encoding.PEM)
    return public.decode(), base64.b64encode(bundle).decode()


def _rsa_key() -> "RSAPrivateKey":
    from cryptography.hazmat.primitives.asymmetric import rsa

    # Guests encrypt their passwords with the key, which takes RSA.
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
