apiVersion: v2
name: tender
description: Keeps add-ons deployed on a fleet of Kubernetes clusters
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
