"""A certificate authority for tests, with files for a server on loopback."""

import subprocess

import grpc
import trustme

# For `openssl req -newkey`.
USABLE_KEYS = {
    "RSA": "rsa:2048",
    "P-256": "ec -pkeyopt ec_paramgen_curve:P-256",
    "P-384": "ec -pkeyopt ec_paramgen_curve:P-384",
}
UNUSABLE_KEYS = {
    "Ed25519": "ed25519",
    "Ed448": "ed448",
    "P-521": "ec -pkeyopt ec_paramgen_curve:P-521",
    "RSA-PSS": "rsa-pss",
    "a kind of key": "ec -pkeyopt ec_paramgen_curve:secp256k1",
}


def self_signed(folder, kind):
    """The files of a certificate for loopback, and of its key."""
    cert, key = folder / "own.pem", folder / "own.key"
    request = (
        f"openssl req -x509 -nodes -days 20000 -subj /CN=test -newkey {(USABLE_KEYS | UNUSABLE_KEYS)[kind]}"
    )
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    return cert, key


class Certificates:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.authority = trustme.CA()
        self.ca, self.cert, self.key = folder / "ca.pem", folder / "server.pem", folder / "server.key"
        server = self.authority.issue_cert("127.0.0.1", "localhost")
        self.authority.cert_pem.write_to_path(self.ca)
        server.cert_chain_pems[0].write_to_path(self.cert)
        server.private_key_pem.write_to_path(self.key)

    def channel_credentials(self, signer=None):
        """Trusts the server. With a `signer`, also shows a client certificate from that authority."""
        if signer is None:
            return grpc.ssl_channel_credentials(self.ca.read_bytes())
        client = signer.issue_cert("client.example")
        return grpc.ssl_channel_credentials(
            self.ca.read_bytes(), client.private_key_pem.bytes(), client.cert_chain_pems[0].bytes()
        )
