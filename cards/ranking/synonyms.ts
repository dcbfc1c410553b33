/** Everyday English words that stand for each other. A query says "remove a picture" where the tool is `deleteImage`. */
const GROUPS = `create make add generate build, delete remove erase destroy, update edit modify change, fetch retrieve read load,
  list enumerate, search find lookup discover, show display view, start begin launch, stop halt cancel abort, run execute,
  send post submit, save store, copy duplicate clone, move transfer, convert transform, check verify validate,
  calculate compute, enable activate, disable deactivate, block ban, join merge combine, allow permit approve,
  reject deny decline, fix repair, buy purchase shop, book reserve, rent lease, recommend suggest, advice tip guidance,
  predict forecast, track monitor, learn study, teach tutor, summary summarize overview, write draft compose,
  talk chat conversation, answer reply respond, notify alert remind, choose select pick, improve optimize enhance,
  image picture photo, film movie, song music, audio sound, chart graph diagram plot, document doc, folder directory,
  link url, website site webpage, email mail, app application, repository repo, organization org, database db,
  configuration config setting, information info, statistics stats metrics, error bug fault, issue ticket problem,
  task todo, note memo, calendar schedule agenda, meeting appointment, user account member, customer client,
  employee staff, company business firm, job career employment, price cost, invoice bill, money cash, discount coupon,
  product item goods, location place, trip travel journey vacation, car vehicle automobile, house home, food meal,
  doctor physician, law legal, child kid, exercise workout, test quiz exam, gift present, latest recent newest`;

export const SYNONYMS = GROUPS.split(",").map((group) => group.trim().split(" "));
