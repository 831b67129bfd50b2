"""Configurations for servers, and the deployments by which an agent on a server applies them.

The manual's page "Signals and software" shows how to deploy, with and without the service.

A configuration's reference stands for its text in a server's `user_data`, with the format `RAW` or
`SOFTWARE_CONFIG`, and in a part of an `OS::Heat::MultipartMime`. It may pass through the parameters
and outputs of nested stacks. Any change makes a new configuration, and so new user data. `group`,
`options`, `inputs` and `outputs` are for deployments.

A deployment's server and configuration may be anywhere under the same root stack. The service also
keeps each project's `software_configs` and `software_deployments`, including those made with
commands such as `openstack software config create`. There a template may name any of the project's
configurations by its id, and may deploy to a server of another stack, unless that server has
`POLL_TEMP_URL`. A deployment that belongs to a stack cannot be changed or deleted directly. The
records of an abandoned stack stay until they are deleted through the API.

With `POLL_TEMP_URL`, a server's agent polls an object in a Swift container of its own, unless
`deployment_swift_data` names a place. A missing container is made, and is deleted with the last
server in it. An object that exists already fails the create. An agent learns of a new transport
only through the old one, so changing to `POLL_TEMP_URL` from a transport that nothing serves
replaces the server.
"""
