remembering_embedder = True
