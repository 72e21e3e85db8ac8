"""One module per upstream source. A dataset's `builder` names the module, whose `draft` makes its rows."""
