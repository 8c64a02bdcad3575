apiVersion: v2
name: edgepick
description: Replicas of the edgepick service, behind a proxy that keeps each site on one of them.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
