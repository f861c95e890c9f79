"""Stage 5, chosen objects to records: masks on keyframes by SAM, between them by flow, and their encoding."""
