apiVersion: v2
name: weir
description: A cluster of weir hosts, which run what is deployed to them
type: application
version: 0.1.0
appVersion: 0.1.0
