apiVersion: v2
name: webapp
version: 1.0.0
appVersion: "2.4"
description: A web application for the demo
