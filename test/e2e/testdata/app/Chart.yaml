apiVersion: v2
name: app
version: 1.0.0
description: A ConfigMap, and on request more objects, a slow start or a failure
