"""An offline implementation of the DSCTool web service."""
