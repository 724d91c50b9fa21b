//! Random faults on three brokers and two hosts.
