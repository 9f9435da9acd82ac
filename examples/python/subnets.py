#!/usr/bin/env python3
"""A Rondo function that divides an address range among zones."""

import ipaddress
import json
import os
import sys
from typing import Any

Object = dict[str, Any]


def find_input(items: list[Object], key: str) -> Object:
    """Return the input that is bound to one of the Synthesizer's refs."""
    return next(
        item
        for item in items
        if item["metadata"]["annotations"]["eno.azure.io/input-key"] == key
    )


def synthesize(name: str, settings: dict[str, str]) -> list[Object]:
    """Return a ConfigMap for each zone, with that zone's part of the range."""
    network = ipaddress.IPv4Network(settings.get("cidr", ""))
    zones = settings.get("zones", "").split()
    # The size is fixed, so that a new zone moves no other.
    subnets = list(network.subnets(prefixlen_diff=3))
    if not 1 <= len(zones) <= len(subnets):
        raise ValueError(f"give 1 to {len(subnets)} zones, not {len(zones)}")
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": f"{name}-{zone}"},
            "data": {"cidr": str(subnet), "gateway": str(subnet.network_address + 1)},
        }
        for zone, subnet in zip(zones, subnets, strict=False)
    ]


def main() -> None:
    """Read a ResourceList of inputs, and write one of objects."""
    settings = find_input(json.load(sys.stdin)["items"], "network").get("data", {})
    output: Object = {"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList"}
    try:
        output["items"] = synthesize(os.environ["COMPOSITION_NAME"], settings)
    except ValueError as error:
        # This goes to the Composition's status, and its objects stay as they are.
        output["results"] = [{"severity": "error", "message": str(error)}]
    json.dump(output, sys.stdout)


if __name__ == "__main__":
    main()
