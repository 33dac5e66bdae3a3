"""From a syntax tree to relations: what each name means, and what a query may say."""
