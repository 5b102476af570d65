"""A teacher that is a program: it solves template questions with the tools, and knows only what the messages say."""
