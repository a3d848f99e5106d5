apiVersion: v2
name: six
version: 1.0.0
description: The six objects of a small service
