"""Kafka, through the confluent-kafka client, which is imported on first use."""
