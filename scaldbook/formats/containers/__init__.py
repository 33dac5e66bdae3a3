"""What Avro and SequenceFile share: a header, then blocks between sync markers."""
