apiVersion: v2
name: database
version: 1.0.0
appVersion: "17"
description: A database for the demo
