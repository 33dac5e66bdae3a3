"""The sources with no end: a socket, a Kafka topic and a watched folder."""
