"""Sends the message of a recorded request with the official SDK, and prints the reply.

The only argument is JSON: `client`, `model`, and the request's `url`, `headers` and `body`.
"""

import json
import re
import sys

import anthropic
import boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

SIGNATURE_PATTERN = re.compile(r"Credential=\w+/\d+/(.+)/(.+)/aws4_request, SignedHeaders=(.+), Signature=(\w+)")
# The SDK decides where these go.
ROUTE_FIELDS = {"model", "stream", "anthropic_version", "anthropic_beta"}


def verify_signature(url: str, headers: dict[str, str], body: str) -> None:
    """Recomputes an AWS signature with botocore."""
    match = SIGNATURE_PATTERN.search(headers["authorization"])
    assert match, headers["authorization"]
    region, service, signed_names, signature = match.groups()
    signed_headers = {name: headers[name] for name in signed_names.split(";")}
    request = AWSRequest(method="POST", url=url, headers=signed_headers, data=body.encode())
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(boto3.Session().get_credentials().get_frozen_credentials(), service, region)
    expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert signature == expected, "the signature differs from botocore's"


def main() -> None:
    recorded = json.loads(sys.argv[1])
    if recorded["headers"].get("authorization", "").startswith("AWS4"):
        verify_signature(recorded["url"], recorded["headers"], recorded["body"])
    parameters = {name: value for name, value in json.loads(recorded["body"]).items() if name not in ROUTE_FIELDS}
    client = getattr(anthropic, recorded["client"])(max_retries=0)
    with client.messages.stream(model=recorded["model"], **parameters) as stream:
        print(stream.get_final_text())


if __name__ == "__main__":
    main()
