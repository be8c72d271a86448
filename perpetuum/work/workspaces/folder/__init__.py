"""`workspace: folder`: agents work among the user's own files and refs, which must be kept safe from them."""
