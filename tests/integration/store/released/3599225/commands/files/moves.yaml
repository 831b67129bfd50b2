db.data: old.disk
