apiVersion: v2
name: whypod
description: Why is this pod pending, where could it run, and which taint stood where, when.
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [scheduling, pending, taints, graphql]
