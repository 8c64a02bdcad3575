"""A certificate authority for tests, with files for a server on loopback."""

import grpc
import trustme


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
