"""The options of the group `[api]`: how the service listens, and what it allows."""

from dataclasses import dataclass

from heatlite.option import option


@dataclass(frozen=True)
class ApiSettings:
    """The HTTP service's address, TLS, limits and features."""

    host: str = option("127.0.0.1", "The address to listen on.")
    port: int = option(8004, "The port to listen on; 0 takes a free one.", minimum=0)
    cert_file: str = option("", "A PEM certificate chain. With one, the port speaks only TLS.")
    key_file: str = option("", "The certificate's private key. If empty, that is in cert_file too.")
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
    max_request_size: int = option(
        16 * 2**20,
        "Bytes in the body of one request; more is a 413. One project's requests of over 1 MiB "
        "are read two at a time.",
        minimum=1,
    )
    max_request_values: int = option(
        500_000,
        "Values in the JSON body of one request; more is a 413. Maps and lists count too, "
        "and empty ones twice.",
        minimum=1,
    )
    max_connections: int = option(
        2048,
        "Clients that are served at once. When all places are taken, the client that the service "
        "has waited for longest loses its place to a new one.",
        minimum=1,
    )
    max_header_seconds: float = option(
        20.0,
        "Seconds that a client has to send the headers of a request; later is a 408.",
        minimum=0.1,
    )
    max_stacks_per_project: int = option(
        512, "Stacks that one project may have, apart from deleted ones; more is a 413.", minimum=1
    )
    max_bytes_per_project: int = option(
        4 * 2**30,
        "Bytes that one project's stacks and software configs may store, with their resources, "
        "events, history and files. Deleted stacks do not count. A request whose body would not "
        "fit is a 413. Large computed values, or requests to several engines at once, can take a "
        "project past the limit, and later requests are then refused.",
        minimum=1,
    )
    max_operations_per_project: int = option(
        2000,
        "Operations that one project may have running or waiting, on all engines; more is a 429.",
        minimum=1,
    )
    max_requests_per_project: int = option(
        1000,
        "Requests that one project may have open at this process; more is a 429. Reads, changes, "
        "signals and cancels are each served 16 at a time. A DELETE never waits or counts.",
        minimum=1,
    )
    max_operations_per_engine: int = option(
        300,
        "Operations that this process runs at once, at most three quarters of them for one "
        "project. Others are accepted, and wait for any engine. An operation keeps its place while "
        "it waits for a guest, a hook or another stack, so raise this if many do.",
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
    enable_stack_adopt: bool = option(
        True,
        "Whether a stack may take over existing objects: by adopt, and with --remote also by "
        "import or a move.",
    )
