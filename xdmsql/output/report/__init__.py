"""Items as tables and pictures: one offline HTML page, and the same for notebooks."""
