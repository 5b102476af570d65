"""The web as a back end for the tools: a search engine, and pages that are fetched with care."""
