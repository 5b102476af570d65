"""A live MediaWiki, such as Wikipedia: the polite client, and the back end for the tools."""
