counts:
  account.command.book: 2
  account.event.book: 1
  account.invalid-command.book: 1
