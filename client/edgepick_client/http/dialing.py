"""The credentials that a device shows to edges, which are those that it shows to the service."""

import ssl
from time import monotonic

from edgepick_client.http.exchange import TOKEN, Unreachable
from edgepick_client.http.upstream import Upstream, uses_tls
from edgepick_client.transport.credentials import CredentialFiles, Credentials, TlsFiles, is_loopback

_RENEW_SECONDS = 1.0  # between looks at the files


class Dialing:
    def __init__(self, credentials: Credentials, target: str) -> None:
        self._credentials, self._files = credentials, CredentialFiles(credentials, target)
        self._token, self.tls, self._read_at = self._files.token(), self._files.tls(), monotonic()
        self._contexts: dict[TlsFiles | None, ssl.SSLContext] = {}

    def headers_for(self, upstream: Upstream) -> dict[str, str]:
        """A model server gets no token, and none travels in the clear."""
        if not upstream.is_edge:
            return {}
        if monotonic() - self._read_at > _RENEW_SECONDS:
            self._token, self.tls, self._read_at = self._files.token(), self._files.tls(), monotonic()
        url = upstream.http
        is_private = uses_tls(url) or self._credentials.allow_cleartext_token
        if not self._token or not (is_private or is_loopback(f"{url.host}:{url.port}")):
            return {}  # an edge with no TLS beyond loopback may well ask for no token
        return {TOKEN: self._token}

    def context(self) -> ssl.SSLContext:
        if self.tls not in self._contexts:
            self._contexts = {self.tls: self._make_context()}
        return self._contexts[self.tls]

    def _make_context(self) -> ssl.SSLContext:
        files = self._credentials
        try:
            context = ssl.create_default_context(cafile=files.ca_file)
            if files.cert_file:
                context.load_cert_chain(files.cert_file, files.key_file)
        except OSError as error:
            raise Unreachable(f"cannot load the TLS files: {error.strerror}") from None
        return context
