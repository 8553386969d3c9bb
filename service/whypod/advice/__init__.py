"""What a person should know and do about a pod: the verdict, findings, fixes and their wording. No I/O and no clock."""
