"""The options of the group `[api]`: how the service listens, and what it allows."""

from dataclasses import dataclass

from heatlite.option import option


@dataclass(frozen=True)
class ApiSettings:
    host: str = option("127.0.0.1", "The address to listen on.")
    port: int = option(8004, "The port to listen on; 0 takes a free one.", minimum=0)
    cert_file: str = option("", "A PEM certificate chain. With one, the port speaks only TLS.")
    key_file: str = option("", "Its private key. If empty, that is in cert_file too.")
    public_url: str = option(
        "",
        "How clients and guests reach the service, up to /v1. If empty, links follow each request, "
        "and guests get the address that the service listens on.",
    )
    behind_proxy: bool = option(
        False, "Without public_url, build links from Forwarded and X-Forwarded-* headers."
    )
    region_name: str = option("", "The region in which stacks are built. If empty, any.")
    interface: str = option("public", "Which endpoints of the catalog the service calls.")
    max_request_size: int = option(16 * 2**20, "Bytes in the body of one request.", minimum=1)
    max_request_values: int = option(
        500_000, "Values, with maps and lists, in the JSON body of one request.", minimum=1
    )
    max_connections: int = option(2048, "Clients that are served at once.", minimum=1)
    max_header_seconds: float = option(
        20.0, "Seconds that a client has to send the headers of a request.", minimum=0.1
    )
    max_stacks_per_project: int = option(512, "Stacks that one project may have.", minimum=1)
    max_bytes_per_project: int = option(
        4 * 2**30, "Bytes that one project's stacks and software configs may store.", minimum=1
    )
    max_operations_per_project: int = option(
        2000, "Operations that one project may have running or waiting, on all engines.", minimum=1
    )
    max_operations_per_engine: int = option(
        300,
        "Operations that this process runs at once. Others are accepted, and wait for any engine.",
        minimum=1,
    )
    hidden_stack_tags: str = option(
        "data-processing-cluster", "Lists leave out stacks with any of these comma-separated tags."
    )
    enable_metrics: bool = option(True, "Whether /metrics is served. It needs no token.")
    heat_url: str = option(
        "",
        "The endpoint of a Heat from which tenants may take their stacks with `import --remote`. "
        "It may hold %(project_id)s.",
    )
    enable_stack_adopt: bool = option(True, "Whether a new stack may adopt existing objects.")
