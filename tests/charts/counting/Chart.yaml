apiVersion: v2
name: counting
description: Names a Job after the revision of the release, which its subchart reads too.
version: 1.0.0
