apiVersion: v2
name: app
version: 1.0.0
description: A ConfigMap, and on request a volume claim that only the test can bind
