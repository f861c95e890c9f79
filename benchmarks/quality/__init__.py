"""`make quality`: every labelled set, scored through the service's own sessions and exports."""
